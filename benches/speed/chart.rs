//! The contestants' times as bars, each workload on a scale of its own.

use crate::figures::{Figures, Row, SECONDS, quantile, short};

/// The height of a row, the width of the labels and the length of the longest bar, in pixels.
const LINE: usize = 22;
const LABELS: f64 = 170.0;
const BARS: f64 = 440.0;

/// An SVG image with a bar for each median, and a line across it from the least to the greatest time.
pub fn draw(all: &[Figures]) -> String {
    let mut shapes = String::new();
    let mut y = 0;
    for figures in all {
        let mut rows: Vec<&Row> = figures.rows.iter().filter(|row| row.unit == SECONDS).collect();
        rows.sort_by(|a, b| quantile(&a.values, 0.5).total_cmp(&quantile(&b.values, 0.5)));
        let Some(longest) = rows.iter().map(|row| quantile(&row.values, 1.0)).reduce(f64::max) else { continue };
        y += LINE + 8;
        shapes += &format!("<text x='12' y='{y}' font-weight='bold'>{}</text>\n", figures.title);
        for Row { name, values, .. } in rows {
            y += LINE;
            let [least, median, most] = [0.0, 0.5, 1.0].map(|fraction| quantile(values, fraction) / longest * BARS);
            let colour = if name.starts_with("Rondo") { "#0b7285" } else { "#ced4da" };
            shapes += &format!(
                "<text x='24' y='{y}'>{name}</text>\
                 <rect x='{LABELS}' y='{}' width='{median:.1}' height='16' fill='{colour}'/>\
                 <path d='M{:.1} {}H{:.1}' stroke='#212529'/><text x='{:.1}' y='{y}'>{} s</text>\n",
                y - 13,
                LABELS + least,
                y - 5,
                LABELS + most,
                LABELS + most + 6.0,
                short(quantile(values, 0.5)),
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='680' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{shapes}</svg>\n",
        y + LINE
    )
}
