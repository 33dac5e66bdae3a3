from scaldbook.cli import main

main()
