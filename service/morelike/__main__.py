from morelike.cli.main import main

main(prog_name="morelike")
