from meta_agent_ros.cli.main import main

main()
