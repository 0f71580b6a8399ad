"""Works out what a text says about its own authority."""
