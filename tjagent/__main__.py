from tjagent.cli import main

main()
