header:
  stamp:
    sec: 12
    nanosec: 5
  frame_id: camera_depth_optical_frame
height: 480
width: 640
distortion_model: plumb_bob
d:
- 0.1
- -0.05
- 0.001
- 0.0
- 0.0
k:
- 615.5
- 0.0
- 321.25
- 0.0
- 616.5
- 239.5
- 0.0
- 0.0
- 1.0
p:
- 615.5
- 0.0
- 321.25
- 0.0
- 0.0
- 616.5
- 239.5
- 0.0
- 0.0
- 0.0
- 1.0
- 0.0
binning_x: 0
binning_y: 0
roi:
  x_offset: 0
  y_offset: 0
  height: 0
  width: 0
  do_rectify: false
---
