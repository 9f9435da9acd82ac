//! The flags that limit requests per second.

use anyhow::{Result, bail};
use rondo_config::Rates;
use rondo_pacing::Rate;

#[derive(clap::Args)]
#[command(next_help_heading = "Rate limits")]
pub struct RateFlags {
    /// The most requests each second to the cluster that holds the Compositions; 0 or less for no limit
    #[arg(long, value_name = "RATE", default_value = "0", value_parser = rate, allow_negative_numbers = true)]
    qps: f64,
    /// A limit of their own for requests about applied objects, unless a Composition names its own cluster
    #[arg(long, value_name = "RATE", default_value = "0", value_parser = rate, allow_negative_numbers = true)]
    remote_qps: f64,
    /// How many requests may go at once under each of those two limits
    #[arg(long, value_name = "COUNT", default_value = "50")]
    burst: u32,
    /// The most changes of inputs that are recorded each second; 0 or less for no limit, which also saves a write each
    #[arg(long, value_name = "RATE", default_value = "0", value_parser = rate, allow_negative_numbers = true)]
    input_qps: f64,
}

fn rate(text: &str) -> Result<f64> {
    match text.parse::<f64>() {
        Ok(rate) if rate.is_finite() => Ok(rate),
        _ => bail!("expected a number"),
    }
}

impl RateFlags {
    pub fn rates(&self) -> Rates {
        Rates {
            home: Rate::new(self.qps, self.burst),
            objects: Rate::new(self.remote_qps, self.burst),
            inputs: Rate::new(self.input_qps, 1),
        }
    }
}
