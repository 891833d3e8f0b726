//! Contexts and buffers that another library made.

use clathra::algebra::Elementwise;
use clathra::driver::ForeignArray;
use clathra::{Device, args, ocl};

use crate::common::{Refusal, assert_refused, device};

#[test]
fn a_foreign_buffer_is_read_and_written_in_a_context_without_properties() {
    let hardware = device().queue().device();
    let context = ocl::Context::from(ocl::core::create_context(None, &[hardware], None, None).unwrap());
    let queue = ocl::Queue::new(&context, hardware, None).unwrap();
    let buffer = ocl::Buffer::builder().queue(queue.clone()).len(4).copy_host_slice(&[1, 2, 3, 4]).build().unwrap();
    let theirs = Device::from_queue(queue).unwrap();

    let mut array = ForeignArray::<i32>::new(&theirs, buffer.as_core().clone(), 3).unwrap();
    let mut double = Elementwise::new(&theirs, "int* x", "x[i] *= 2").unwrap();
    // SAFETY: only `x[i]` is used.
    unsafe { double.run(args![&mut array.view_mut()]) }.unwrap();
    assert_eq!((array.view().to_vec().unwrap(), theirs.usage().allocations), (vec![2, 4, 6], 0));
    drop(array);
    let mut all = vec![0; 4];
    buffer.read(&mut all).enq().unwrap();
    assert_eq!(all, [2, 4, 6, 4]);

    let adopt = |device, length| ForeignArray::<i32>::new(device, buffer.as_core().clone(), length);
    assert_refused(adopt(&theirs, 5), Refusal::InvalidInput, &["[5]", "4 elements"]);
    assert_refused(adopt(device(), 4), Refusal::InvalidInput, &["another OpenCL context"]);
}
