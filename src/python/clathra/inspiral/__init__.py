"""The command `clathra-inspiral`, which takes the place of `pycbc_inspiral`. `clathra.gw.Search` does its work."""
