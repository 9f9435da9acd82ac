//! Internal to Rondo: manifest reading and the runtimes of synthesizers
