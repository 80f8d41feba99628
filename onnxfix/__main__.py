from onnxfix.cli.main import main

main()
