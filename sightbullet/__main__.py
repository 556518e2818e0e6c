from sightbullet.cli import main

main()
