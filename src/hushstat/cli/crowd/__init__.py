"""`hushstat crowd`: from a campaign, through randomised reports, to truths."""

import typer

from hushstat.cli.crowd import example, infer, new, randomize, simulate

app = typer.Typer(help="Find true values in reports that devices have randomised.", no_args_is_help=True)
for command in (new.new, randomize.randomize, infer.infer, simulate.simulate, example.example):
    app.command()(command)
