from rmscal.cli.main import main

main(prog_name="rmscal")
