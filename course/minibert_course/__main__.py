from minibert_course.cli import main

main()
