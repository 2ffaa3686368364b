from xdmsql.cli import main

main()
