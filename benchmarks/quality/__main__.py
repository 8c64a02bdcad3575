from benchmarks.quality.results import main

main()
