/// Whether an `Accept` header allows an event stream. The most specific range that matches decides.
pub fn allows_event_stream(header: &str) -> bool {
    const LEAST_SPECIFIC_FIRST: [&str; 3] = ["*/*", "text/*", "text/event-stream"];
    let verdict = |range: &str| {
        let mut parts = range.split(';').map(str::trim);
        let media_type = parts.next()?;
        let specificity = LEAST_SPECIFIC_FIRST.iter().position(|known| known.eq_ignore_ascii_case(media_type))?;
        Some((specificity, !parts.any(is_zero_weight)))
    };
    header.trim().is_empty() || header.split(',').filter_map(verdict).max().is_some_and(|(_, allowed)| allowed)
}

fn is_zero_weight(parameter: &str) -> bool {
    let is_zero = |weight: &str| weight.trim().parse() == Ok(0.0);
    parameter.split_once('=').is_some_and(|(name, weight)| name.trim().eq_ignore_ascii_case("q") && is_zero(weight))
}

#[cfg(test)]
mod tests {
    use super::allows_event_stream;

    #[test]
    fn a_blank_header_or_a_matching_range_is_served() {
        for header in [
            "",
            " ",
            "*/*",
            "text/*",
            "TEXT/Event-Stream",
            "application/json, text/event-stream; q=0.1",
            "*/*;q=0, text/*",
        ] {
            assert!(allows_event_stream(header), "{header}");
        }
    }

    #[test]
    fn other_types_and_zero_weights_are_refused() {
        for header in
            ["application/json", "text/event-streams", "*/*; Q=0.000", "text/event-stream;q=0, */*", ";", "text"]
        {
            assert!(!allows_event_stream(header), "{header}");
        }
    }
}
