"""`hushstat crowd`: from a campaign, through randomised reports, to truths."""

import typer

from hushstat.cli.crowd import example, infer, new, randomize, simulate

app = typer.Typer(help="Find the truth in reports that were randomised on the device.", no_args_is_help=True)
for command in (new.new, randomize.randomize, infer.infer, simulate.simulate, example.example):
    app.command()(command)
