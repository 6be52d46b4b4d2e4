from minibert.cli import app, run_app

run_app(app)
