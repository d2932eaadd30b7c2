from rmscal.cli.main import script

script()
