import signal

# A background job inherits Ctrl-C ignored, and the tests that interrupt an endless fit would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
