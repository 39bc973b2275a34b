"""The kernels that compute a network: packing, fields, output bits and the argmax."""
