//! Charts as inline SVG. Only fixed names, window labels and numbers go into them, never a user's text.

use charts_rs::{BarChart, Color, Series, SeriesCategory, Symbol};

pub const COLORS: [&str; 4] = ["#4f6ef7", "#14b8a6", "#f59e0b", "#f4607a"];

/// A drawing for wide screens and one for phones, as scaling one would make its text too small.
#[derive(Default)]
pub struct Chart {
    pub wide: String,
    pub narrow: String,
    pub legend: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Lines,
    Stacked,
}

/// A round step, so that four or five of them cover `span`.
fn round_step(span: f32) -> f32 {
    let least = (span / 4.0).max(1.0);
    let unit = 10f32.powf(least.log10().floor());
    [1.0, 2.0, 5.0, 10.0].into_iter().map(|multiple| multiple * unit).find(|&step| step >= least * 0.8).unwrap_or(least)
}

/// A name, and a value for each label.
type NamedValues = (&'static str, Vec<Option<f32>>);

pub fn draw(shape: Shape, labels: &[String], series: &[NamedValues]) -> Chart {
    let plot = Plot { shape, labels, series };
    let scale = plot.scale();
    // A phone has room for only so many bars.
    let most_on_a_phone = if shape == Shape::Stacked { 12 } else { usize::MAX };
    let narrow = plot.svg(&scale, 330.0, most_on_a_phone);
    let wide = plot.svg(&scale, 560.0, usize::MAX);
    Chart { wide, narrow, legend: series.iter().map(|(name, _)| *name).zip(COLORS).collect() }
}

/// The vertical axis, in whole steps on either side of zero.
struct Scale {
    step: f32,
    steps_above: f32,
    steps_below: f32,
}

struct Plot<'a> {
    shape: Shape,
    labels: &'a [String],
    series: &'a [NamedValues],
}

impl Plot<'_> {
    fn scale(&self) -> Scale {
        let above = self.reach(1.0);
        let below = self.reach(-1.0);
        let step = round_step(above + below);
        Scale { step, steps_above: (above / step).ceil().max(1.0), steps_below: (below / step).ceil() }
    }

    /// How far the drawing goes from zero: upwards if `sign` is 1, and downwards if it is -1.
    fn reach(&self, sign: f32) -> f32 {
        (0..self.labels.len()).map(|index| self.reach_at(index, sign)).fold(0.0, f32::max)
    }

    fn reach_at(&self, index: usize, sign: f32) -> f32 {
        let heights = self.series.iter().filter_map(|(_, values)| values[index]).map(|value| (value * sign).max(0.0));
        match self.shape {
            Shape::Stacked => heights.sum(),
            Shape::Lines => heights.fold(0.0, f32::max),
        }
    }

    fn series_from(&self, first: usize) -> Vec<Series> {
        let mut all = Vec::with_capacity(self.series.len());
        for (name, values) in self.series {
            let mut plotted = Series::new((*name).into(), Vec::new());
            plotted.data = values[first..].into();
            match self.shape {
                Shape::Stacked => plotted.stack = Some("all".into()),
                Shape::Lines => plotted.category = Some(SeriesCategory::Line),
            }
            all.push(plotted);
        }
        all
    }

    /// Draws the last `most` labels.
    fn svg(&self, scale: &Scale, width: f32, most: usize) -> String {
        // One grey that reads on both a light and a dark page.
        let text = Color::from("#8690a2");
        let lines = Color::from("#8690a2").with_alpha(50);

        let first = self.labels.len().saturating_sub(most);
        let mut chart = BarChart::new(self.series_from(first), self.labels[first..].into());
        chart.width = width;
        chart.height = 230.0;
        chart.background_color = Color::transparent();
        chart.margin.top = 12.0;
        chart.margin.right = 14.0;
        chart.legend.show = Some(false);
        chart.series.colors = COLORS.map(Color::from).into();
        chart.series.symbol = Some(if self.labels.len() == 1 { Symbol::Circle(3.0, None) } else { Symbol::None });
        chart.grid.stroke_color = lines;
        chart.x_axis.font.color = text;
        chart.x_axis.font.size = 12.0;
        chart.x_axis.stroke_color = lines;

        let axis = &mut chart.y_axis_configs[0];
        axis.font.color = text;
        axis.font.size = 12.0;
        axis.split_number = (scale.steps_above + scale.steps_below) as usize;
        axis.formatter = (self.shape == Shape::Stacked).then(|| "{t}".into());
        axis.min = Some(-scale.steps_below * scale.step);
        axis.max = Some(scale.steps_above * scale.step);
        chart.svg().unwrap_or_default()
    }
}
