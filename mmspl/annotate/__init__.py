"""The server and page of ``mmspl annotate``: HTTP, project storage and worker processes."""
