from hushstat.cli import main

main()
