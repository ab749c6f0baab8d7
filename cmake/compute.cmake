# The back ends of src/compute.
