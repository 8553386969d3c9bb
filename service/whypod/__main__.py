from whypod.cli import main

main()
