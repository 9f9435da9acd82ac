//! Parsers for the values of flags.
//!
//! Deployments often pass a flag or variable with an empty value to leave it unset, so an empty value counts as none.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction};
use rondo_manifest::policy;

const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// Adds `#[arg(switch = DEFAULT)]` to clap, for a boolean flag as Go programs take it: `--flag` or `--flag=false`.
pub trait Switch {
    fn switch(self, default: bool) -> Self;
}

impl Switch for Arg {
    fn switch(self, default: bool) -> Self {
        self.action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .required(false)
            .value_name("BOOL")
            .value_parser(boolean)
            .default_missing_value("true")
            .default_value(default.to_string())
    }
}

fn boolean(text: &str) -> Result<bool> {
    rondo_objects::meta::go_bool(text).context("expected true or false")
}

/// Parses a duration such as `1m30s`.
pub fn duration(text: &str) -> Result<Duration> {
    let parsed = policy::parse_duration(text)?;
    ensure!(parsed <= YEAR, "expected at most a year");
    Ok(parsed)
}

/// Parses a duration that must not be zero.
pub fn positive_duration(text: &str) -> Result<Duration> {
    let parsed = duration(text)?;
    ensure!(!parsed.is_zero(), "expected more than 0");
    Ok(parsed)
}

/// Parses a number of bytes such as `1Gi`.
pub fn size(text: &str) -> Result<usize> {
    let bytes = rondo_objects::quantity::parse_size(text)?;
    Ok(usize::try_from(bytes).unwrap_or(usize::MAX))
}

pub fn non_empty(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

pub fn non_empty_path(path: Option<impl Into<OsString>>) -> Option<PathBuf> {
    let path: OsString = path?.into();
    if path.is_empty() { None } else { Some(path.into()) }
}

/// Trims the items of a comma-separated list, and drops the empty ones.
pub fn non_empty_items(items: Vec<String>) -> Vec<String> {
    items.iter().map(|item| item.trim()).filter(|item| !item.is_empty()).map(String::from).collect()
}
