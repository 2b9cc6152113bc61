//! How each type of setting is read and shown. An error says what was expected.

pub(crate) trait Value: Sized {
    /// Empty for a switch.
    const PLACEHOLDER: &'static str;
    fn parse(text: &str) -> Result<Self, String>;
    fn show(&self) -> String;
}

impl Value for bool {
    const PLACEHOLDER: &'static str = "";
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text == "+")
    }
    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for String {
    const PLACEHOLDER: &'static str = "TEXT";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }

    fn show(&self) -> String {
        self.clone()
    }
}

impl Value for usize {
    const PLACEHOLDER: &'static str = "SIZE";
    fn parse(text: &str) -> Result<Self, String> {
        let lower = text.to_ascii_lowercase();
        let unit = ['k', 'm', 'g', 't'].iter().position(|&unit| lower.ends_with(unit)).map_or(0, |index| index + 1);
        let digits = &lower[..lower.len() - unit.min(1)];
        let number = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| usize::from_str_radix(hex, 16));
        let size = number.ok().and_then(|number| number.checked_mul(1 << (10 * unit)));
        size.ok_or_else(|| "expected a whole number, optionally followed by k, m, g or t, such as 512m".into())
    }
    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for u32 {
    const PLACEHOLDER: &'static str = "N";
    fn parse(text: &str) -> Result<Self, String> {
        let number = <usize as Value>::parse(text).ok().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| format!("expected a whole number from 0 to {}", u32::MAX))
    }
    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for f64 {
    const PLACEHOLDER: &'static str = "PERCENT";
    fn parse(text: &str) -> Result<Self, String> {
        let percentage = text.parse().ok().filter(|it| (0.0..=100.0).contains(it));
        percentage.ok_or_else(|| "expected a number from 0 to 100, such as 75.0".into())
    }
    fn show(&self) -> String {
        format!("{self:.1}")
    }
}

/// `-1` asks for the default, as it does of HotSpot.
impl<T: Value> Value for Option<T> {
    const PLACEHOLDER: &'static str = T::PLACEHOLDER;
    fn parse(text: &str) -> Result<Self, String> {
        (text != "-1").then(|| T::parse(text)).transpose()
    }
    fn show(&self) -> String {
        self.as_ref().map_or_else(|| "0".into(), T::show)
    }
}
