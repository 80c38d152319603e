"""Small trees that one booster shares among all classes."""
