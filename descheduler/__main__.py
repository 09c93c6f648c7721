from descheduler.cli import main

main()
