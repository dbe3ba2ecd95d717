from judgekit.cli.main import main

main(prog_name="judgekit")
