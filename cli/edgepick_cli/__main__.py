from edgepick_cli.main import main

main()
