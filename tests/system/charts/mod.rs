//! Helm charts as Synthesizers.
