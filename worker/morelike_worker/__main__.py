from morelike_worker.main import main

main()
