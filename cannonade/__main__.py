from cannonade.cli import main

main()
