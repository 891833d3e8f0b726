//! Borrowed device arrays.

use clathra::algebra::Elementwise;
use clathra::ndarray::array;
use clathra::{DeviceArray, args};

use crate::common::{Refusal, assert_refused, device};

#[test]
fn a_view_reshapes_and_shortens_without_allocating() {
    let device = device().reopen().unwrap();
    let six = DeviceArray::from_host(&device, &[1, 2, 3, 4, 5, 6]).unwrap();
    let rows = six.view().reshape((3, 2)).unwrap();
    assert_eq!(rows.leading(2).unwrap().to_host().unwrap(), array![[1, 2], [3, 4]]);
    assert_eq!(rows.leading(0).unwrap().to_vec().unwrap(), [0; 0]);
    assert_eq!(device.usage().allocations, 1);
    assert_eq!(DeviceArray::from_host(&device, six.view().leading(3).unwrap()).unwrap().to_vec().unwrap(), [1, 2, 3]);

    assert_refused(rows.leading(4), Refusal::InvalidInput, &["[3, 2]", "4 entries"]);
    assert_refused(rows.leading(2).unwrap().reshape(6), Refusal::InvalidInput, &["[2, 2]", "[6]"]);
    assert_refused(rows.reshape((1 << 63, 2)), Refusal::InvalidInput, &["another number of elements"]);
    assert_refused(six.view().leading(1).unwrap().reshape(()).unwrap().leading(0), Refusal::InvalidInput, &["[]"]);
}

#[test]
fn small_writes_through_a_view_leave_the_rest_alone() {
    let (x, mut y) = (DeviceArray::from_host(device(), &[1, 2, 3]).unwrap(), DeviceArray::zeros(device(), 5).unwrap());
    y.view_mut().leading(4).unwrap().assign(&[7; 4]).unwrap();
    y.view_mut().leading(1).unwrap().assign(x.view().leading(1).unwrap()).unwrap();
    let (mut add, mut two) =
        (Elementwise::new(device(), "int* y, const int* x", "y[i] += x[i]").unwrap(), y.view_mut().leading(2).unwrap());
    // SAFETY: the statement touches only element i.
    unsafe {
        add.run(args![&mut two, x.view().leading(2).unwrap()]).unwrap();
        assert_refused(add.run(args![&mut two, &x]), Refusal::InvalidInput, &["the 2 elements"]);
        assert_refused(add.run(args![x.view(), &x]), Refusal::InvalidInput, &["needs `&mut`"]);
    }
    assert_refused(two.assign(&x), Refusal::InvalidInput, &["[2]", "[3]"]);
    assert_eq!(y.to_vec().unwrap(), [2, 9, 7, 7, 0]);
}
