from hushstat.cli import run

run()
