from vlbicle.cli import main

main()
