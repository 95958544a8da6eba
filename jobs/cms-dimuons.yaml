# Muon pairs of CMS open data, as particle-physics-playground stores them: one HDF5 group for each muon.
# Only a mass, features and a selection are given. The windows are automatic.
features: [pt_pair, pt_low, delta_eta_mu, eta_max]
input:
  mass: m_mumu
  unit: GeV
  # This file has py and pz exchanged: its beam runs along y.
  derive:
    pt1: hypot(muon1.px, muon1.pz)
    pt2: hypot(muon2.px, muon2.pz)
    eta1: arcsinh(muon1.py / pt1)
    eta2: arcsinh(muon2.py / pt2)
    pt_pair: hypot(muon1.px + muon2.px, muon1.pz + muon2.pz)
    m_mumu: sqrt((muon1.e + muon2.e)**2 - pt_pair**2 - (muon1.py + muon2.py)**2)
    pt_low: min(pt1, pt2)
    delta_eta_mu: abs(eta1 - eta2)
    eta_max: max(abs(eta1), abs(eta2))
  select: [muon1.q != muon2.q]
  # No particle decays to two muons of one charge, so these pairs must show nothing.
  validation: [muon1.q == muon2.q]
