from leeboard.cli.app import main

if __name__ == "__main__":
    main()
