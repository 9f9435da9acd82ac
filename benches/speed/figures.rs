//! What the rounds of a workload have measured.

use std::fmt;

/// The unit of the contestants' times, which are the ones that are drawn.
pub const SECONDS: &str = "s";

pub struct Figures {
    pub title: String,
    pub rows: Vec<Row>,
}

/// One figure, with each value that was measured for it.
pub struct Row {
    pub name: String,
    pub unit: &'static str,
    pub values: Vec<f64>,
}

/// The value that this fraction of them is below.
pub fn quantile(values: &[f64], fraction: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = (sorted.len() - 1) as f64 * fraction;
    f64::midpoint(sorted[place.floor() as usize], sorted[place.ceil() as usize])
}

/// Formats a value with about three significant digits.
pub fn short(value: f64) -> String {
    let decimals = if value < 10.0 {
        2
    } else if value < 100.0 {
        1
    } else {
        0
    };
    format!("{value:.decimals$}")
}

impl Figures {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), rows: Vec::new() }
    }

    pub fn add(&mut self, name: &str, unit: &'static str, value: f64) {
        eprintln!("  {}: {name}: {} {unit}", self.title, short(value));
        match self.rows.iter_mut().find(|row| row.name == name) {
            Some(row) => row.values.push(value),
            None => self.rows.push(Row { name: name.into(), unit, values: vec![value] }),
        }
    }

    /// Adds the ratio of two figures of this round.
    pub fn compare(&mut self, name: &str, other: &str) {
        let last = |name: &str| self.rows.iter().find(|row| row.name == name)?.values.last().copied();
        if let Some((value, base)) = last(name).zip(last(other)) {
            self.add(&format!("{name} ÷ {other}"), "×", value / base);
        }
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| {} | Median | Range |\n|---|---|---|", self.title)?;
        for Row { name, unit, values } in &self.rows {
            let [least, median, most] = [0.0, 0.5, 1.0].map(|fraction| short(quantile(values, fraction)));
            writeln!(f, "| {name} | {median} {unit} | {least}–{most} |")?;
        }
        Ok(())
    }
}
