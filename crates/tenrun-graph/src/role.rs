/// What kind of work an operator does. Passes go by this, so they treat a new operator like the
/// ones that they were written for.
///
/// An operator with a role other than [`Role::Other`] shows all its settings in its `Debug` text,
/// by which two of its nodes are found to do the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// None of the others. Passes assume nothing.
    Other,
    /// Reads the shape of its input, and no element.
    Measures,
    /// Gives each element of the first input once, as a reshape or a transpose does.
    Rearranges,
    /// Gives some of the first input's elements, chosen without looking at them, as a slice does.
    Selects,
    /// Gives copies of the first input's elements, as a broadcast does.
    Repeats,
    /// Gives the elements of each input that has the first one's type, as concatenating and
    /// padding do.
    Joins,
    /// Gives elements of the first input, or blends of neighbouring ones.
    Resamples,
    /// Gives the first input's numbers in another type. Any other input is a scale or a zero point.
    Converts,
    /// Compares or chooses, element by element, on inputs that broadcast.
    Decides,
    /// Does arithmetic element by element, on inputs that broadcast.
    Maps,
    /// Does arithmetic along axes or over windows, as a sum or a normalization does.
    Combines,
    /// Sums products, as a convolution or attention does. This is where models spend their time.
    Multiplies,
}

impl Role {
    /// Whether each result depends only on the inputs' elements at its own position.
    pub fn is_elementwise(self) -> bool {
        matches!(self, Self::Decides | Self::Maps)
    }

    /// Whether every element of the results is one of the inputs', whatever their type.
    pub fn only_moves(self) -> bool {
        matches!(self, Self::Rearranges | Self::Selects | Self::Repeats | Self::Joins)
    }

    /// Whether it computes new numbers, and takes `float32` wherever it takes a narrower float.
    pub fn is_arithmetic(self) -> bool {
        matches!(self, Self::Maps | Self::Combines | Self::Multiplies)
    }
}
