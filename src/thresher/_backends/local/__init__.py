"""Workers on this machine, forked from one helper process. They talk over socket pairs, so no port is opened."""
