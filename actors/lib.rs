//! Internal to Rondo: the watcher, synthesizer, slicer and applier
