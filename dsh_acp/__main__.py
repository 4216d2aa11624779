from dsh_acp.cli import main

main()
