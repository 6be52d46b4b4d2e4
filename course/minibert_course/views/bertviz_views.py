from minibert_course.views.heads import show_heads

__all__ = ["show_heads"]
