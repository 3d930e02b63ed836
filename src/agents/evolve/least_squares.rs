//! Linear least squares for a handful of columns.

/// A column with less than this share of its length outside the earlier columns adds only rounding noise.
const INDEPENDENCE: f64 = 1e-12;

/// The weights that bring the sum of `columns` closest to `target`, by modified Gram-Schmidt.
/// `None` if a column repeats what the others say.
pub fn solve(mut columns: Vec<Vec<f64>>, target: &[f64]) -> Option<Vec<f64>> {
    let count = columns.len();
    let lengths: Vec<_> = columns.iter().map(|column| dot(column, column).sqrt()).collect();
    columns.push(target.to_vec());

    // shares[i][j] is how much of orthogonal column i was taken out of column j.
    let mut shares = vec![vec![0.0; count + 1]; count];
    for i in 0..count {
        let axis = std::mem::take(&mut columns[i]);
        let square = dot(&axis, &axis);
        if !square.is_normal() || square.sqrt() < INDEPENDENCE * lengths[i] {
            return None;
        }
        for (j, column) in columns.iter_mut().enumerate().skip(i + 1) {
            let share = dot(&axis, column) / square;
            column.iter_mut().zip(&axis).for_each(|(value, along)| *value -= share * along);
            shares[i][j] = share;
        }
    }

    let mut weights = vec![0.0; count];
    for i in (0..count).rev() {
        weights[i] = shares[i][count] - dot(&shares[i], &weights);
    }
    Some(weights)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_line_through_scattered_points() {
        let weights = solve(vec![vec![0.0, 1.0, 2.0], vec![1.0; 3]], &[6.0, 0.0, 0.0]).unwrap();
        assert!((weights[0] + 3.0).abs() < 1e-12 && (weights[1] - 5.0).abs() < 1e-12, "{weights:?}");
    }

    #[test]
    fn refuses_a_column_that_is_a_multiple_of_another() {
        assert_eq!(solve(vec![vec![0.1, 0.2, 0.7], vec![0.3, 0.6, 2.1]], &[1.0, 2.0, 3.0]), None);
    }
}
