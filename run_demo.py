"""Run the demo. `python run_demo.py --help` lists its options."""

from sightbullet.cli import main

if __name__ == "__main__":
    main()
