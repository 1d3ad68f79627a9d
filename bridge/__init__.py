"""Protocol, transports, queue, client, command line and the pipeline."""
