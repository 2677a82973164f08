"""A large study's FCS files cross to the device as they are stored, and are prepared there.

    stored bytes --decode.cl--> linear channels --unmix.cl--> compensated columns --curve.mako--> a model's rows
                                                                                  --gate.cl-----> the events to keep

The host decodes only a sample of each file, from which `preparation` settles the steps as for any other table.
`columns` has the launches, `rows` pools the files for the shards, and `gates` evaluates the shapes of gates.
"""
