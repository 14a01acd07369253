"""python -m ingot"""

from _ingot_command import main

main()
