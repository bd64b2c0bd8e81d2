# A room of 4 m by 3 m, with the wall ahead 1.5 m from where the base starts.
obstacles:
  - {min: [1.5, -1.5], max: [1.6, 1.5]}
  - {min: [-2.6, -1.5], max: [-2.5, 1.5]}
  - {min: [-2.5, 1.5], max: [1.5, 1.6]}
  - {min: [-2.5, -1.6], max: [1.5, -1.5]}
