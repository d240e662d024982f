"""Where the audio of a herd database is: recordings, clips and a device's continuous files.

`registration` stores where to look, `matching` identifies a file by its content, and `segments`
maps an animal's time to the matched files. A stored path may come from an untrusted inbox, so it
is only a candidate: no file is read for a user unless its content matches a clock of the herd.
"""
