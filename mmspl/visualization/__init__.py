"""Timeline plots and the HTML report. Only ``visualizer`` imports torch."""
