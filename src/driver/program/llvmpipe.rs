//! Keeps Mesa's llvmpipe from running loads in branches that no work-item takes.
//!
//! It masks a load only if the address may differ between work-items. Any other it runs regardless, and crashes if the
//! branch guarded a null pointer or an index past the end. So each kernel first adds 0 to its pointers, in a way that
//! seems to depend on the work-item.

/// Goes before the text. In a work-group that is known to have one work-item, nothing depends on the work-item.
pub(super) const PRELUDE: &str = "#define reqd_work_group_size(x, y, z)\n";

/// The text, with that 0 added to each of `pointers` at the start of the kernel `name`.
pub(super) fn with_masked_loads(text: &str, name: &str, pointers: &[String]) -> String {
    let add = |pointer| format!(" {pointer} += get_global_id(0) == get_global_size(0);");
    let (head, additions) = (format!("void {name}("), String::from_iter(pointers.iter().map(add)));
    // Each branch of an `#if` may define the kernel.
    let edit = |(number, part): (usize, &str)| match number {
        0 => part.to_owned(),
        _ => head.clone() + &part.replacen('{', &format!("{{{additions}"), 1),
    };
    text.split(&head).enumerate().map(edit).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_definition_of_the_kernel_is_edited_and_no_line_moves() {
        let text = "void g(){}\n#if A\nkernel void f(P) {\n{}}\n#else\nkernel void f(P) {}";
        let edited = super::with_masked_loads(text, "f", &["x".into()]);
        assert_eq!(edited, text.replace("(P) {", "(P) { x += get_global_id(0) == get_global_size(0);"));
    }
}
