from maskstream.cli import main

main()
