"""The experiment of Abdanan Mehdizadeh et al. 2023: texture features and six classifiers."""
